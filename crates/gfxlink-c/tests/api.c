/* The header's promises. The arguments are the four objects of examples/stencil, main.o first. */

#include <assert.h>
#include <gfxlink.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILES = 4, THREADS = 4 };
static char **paths;
static struct { char bytes[1 << 16]; size_t size; } objects[FILES];

#define OK(call) assert((call) == GFXLINK_OK)

static gfxlink_link *link_of(int files) {
    gfxlink_link *link;
    OK(gfxlink_link_create(&link));
    for (int i = 0; i < files; i++) OK(gfxlink_link_add_bytes(link, paths[i], objects[i].bytes, objects[i].size));
    return link;
}

static const char *log_of(const gfxlink_link *link) {
    const char *log;
    OK(gfxlink_link_log(link, &log));
    return log;
}

static bool same_code(const gfxlink_link *one, const gfxlink_link *other) {
    const void *code[2];
    size_t size[2];
    OK(gfxlink_link_code(one, &code[0], &size[0]));
    OK(gfxlink_link_code(other, &code[1], &size[1]));
    return size[0] == size[1] && memcmp(code[0], code[1], size[0]) == 0;
}

/* The script holds these lines against `gfxlink link --json`, which checks the structure's layout. */
static void print_kernels(const gfxlink_link *link) {
    size_t count;
    const gfxlink_kernel *k;
    OK(gfxlink_link_kernel_count(link, &count));
    for (size_t i = 0; i < count; i++) {
        OK(gfxlink_link_kernel(link, i, &k));
        printf("%s %s %u %u %u %u %u %u %u %u %u %u %d %d %d\n", k->name, k->file, k->vgprs, k->agprs, k->sgprs, k->lds,
               k->scratch, k->barriers, k->wave_size, k->max_workgroup_size, k->vgpr_budget, k->occupancy,
               k->dynamic_lds, k->dynamic_stack, k->finished);
    }
    assert(gfxlink_link_kernel(link, count, &k) == GFXLINK_OUT_OF_RANGE);
}

static void files_link_as_bytes_do(const gfxlink_link *expected) {
    gfxlink_link *link = link_of(0);
    for (int i = 0; i < FILES; i++) OK(gfxlink_link_add_file(link, paths[i]));
    OK(gfxlink_link_finish(link));
    assert(same_code(link, expected));
    gfxlink_link_destroy(link);
}

static void a_wrong_option_changes_nothing(const gfxlink_link *expected) {
    gfxlink_link *link = link_of(FILES);
    const char *words[] = {"--strip-all", "--no-such-flag"};
    assert(gfxlink_link_add_options(link, words, 2) == GFXLINK_BAD_OPTION);
    assert(strstr(log_of(link), "--no-such-flag"));
    OK(gfxlink_link_finish(link));
    assert(same_code(link, expected));
    gfxlink_link_destroy(link);

    link = link_of(FILES);
    OK(gfxlink_link_add_options(link, words, 1));
    OK(gfxlink_link_finish(link));
    assert(!same_code(link, expected));
    gfxlink_link_destroy(link);
}

static void fails(gfxlink_link *link, gfxlink_status status, const char *message) {
    const void *code;
    size_t size;
    assert(gfxlink_link_finish(link) == status);
    assert(strstr(log_of(link), "error: ") && strstr(log_of(link), message));
    assert(gfxlink_link_code(link, &code, &size) == GFXLINK_WRONG_STATE);
    gfxlink_link_destroy(link);
}

static void refusals_are_in_the_log(void) {
    fails(link_of(0), GFXLINK_BAD_OPTION, "no input");
    fails(link_of(1), GFXLINK_REFUSED, "flux");
    gfxlink_link *link = link_of(0);
    OK(gfxlink_link_add_file(link, "absent.o"));
    fails(link, GFXLINK_REFUSED, "absent.o");
    for (size_t size = 0; size < objects[0].size; size += 499) {
        link = link_of(0);
        OK(gfxlink_link_add_bytes(link, "cut.o", objects[0].bytes, size));
        fails(link, GFXLINK_REFUSED, "cut.o");
    }
}

static void calls_out_of_order_are_errors(gfxlink_link *finished) {
    gfxlink_link *open = link_of(1);
    const void *code;
    size_t size;
    assert(gfxlink_link_code(open, &code, &size) == GFXLINK_WRONG_STATE);
    assert(gfxlink_link_kernel_count(open, &size) == GFXLINK_WRONG_STATE);
    assert(gfxlink_link_add_bytes(open, "a", "", (size_t)-1) == GFXLINK_OUT_OF_RANGE);
    assert(gfxlink_link_finish(finished) == GFXLINK_WRONG_STATE);
    assert(gfxlink_link_add_file(finished, "a") == GFXLINK_WRONG_STATE);
    assert(gfxlink_link_add_option(finished, "-s") == GFXLINK_WRONG_STATE);
    gfxlink_link_destroy(open);
}

static void null_is_an_error(const gfxlink_link *finished) {
    gfxlink_link *open = link_of(0);
    const char *text, *words[] = {"-s", NULL};
    const gfxlink_kernel *kernel;
    const void *code;
    size_t size;
    const gfxlink_status statuses[] = {
        gfxlink_link_create(NULL),
        gfxlink_link_add_bytes(NULL, "a", "", 0),
        gfxlink_link_add_bytes(open, NULL, "", 0),
        gfxlink_link_add_bytes(open, "a", NULL, 0),
        gfxlink_link_add_file(NULL, "a"),
        gfxlink_link_add_file(open, NULL),
        gfxlink_link_add_option(NULL, "-s"),
        gfxlink_link_add_option(open, NULL),
        gfxlink_link_add_options(NULL, words, 1),
        gfxlink_link_add_options(open, NULL, 1),
        gfxlink_link_add_options(open, words, 2),
        gfxlink_link_finish(NULL),
        gfxlink_link_code(NULL, &code, &size),
        gfxlink_link_code(finished, NULL, &size),
        gfxlink_link_code(finished, &code, NULL),
        gfxlink_link_kernel_count(NULL, &size),
        gfxlink_link_kernel_count(finished, NULL),
        gfxlink_link_kernel(NULL, 0, &kernel),
        gfxlink_link_kernel(finished, 0, NULL),
        gfxlink_link_log(NULL, &text),
        gfxlink_link_log(finished, NULL),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) assert(statuses[i] == GFXLINK_NULL_ARGUMENT);
    assert(strstr(gfxlink_status_string(GFXLINK_NULL_ARGUMENT), "null"));
    assert(strstr(gfxlink_status_string(GFXLINK_INTERNAL_ERROR), "bug"));
    assert(strstr(gfxlink_status_string((gfxlink_status)99), "unknown"));
    gfxlink_link_destroy(NULL);
    gfxlink_link_destroy(open);
}

static void *link_again(void *expected) {
    for (int i = 0; i < 10; i++) {
        files_link_as_bytes_do(expected);
        fails(link_of(1), GFXLINK_REFUSED, "flux");
    }
    return NULL;
}

int main(int argc, char **argv) {
    assert(argc == 1 + FILES);
    paths = argv + 1;
    for (int i = 0; i < FILES; i++) {
        FILE *file = fopen(paths[i], "rb");
        assert(file);
        objects[i].size = fread(objects[i].bytes, 1, sizeof objects[i].bytes, file);
        assert(feof(file));
        fclose(file);
    }
    gfxlink_link *link = link_of(FILES);
    OK(gfxlink_link_finish(link));
    assert(!*log_of(link));
    printf("gfxlink %s\n", gfxlink_version());
    print_kernels(link);

    a_wrong_option_changes_nothing(link);
    refusals_are_in_the_log();
    calls_out_of_order_are_errors(link);
    null_is_an_error(link);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) assert(pthread_create(&threads[i], NULL, link_again, link) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    gfxlink_link_destroy(link);
}
