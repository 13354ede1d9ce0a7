/* From LLVM IR to a code object, as a JIT compiler goes: jit GPU OUTPUT FILE.ll...
 *
 * A real one has its bitcode in memory already. This one has llvm-as make it. */

#define _POSIX_C_SOURCE 200809L

#include <gfxlink.h>
#include <stdio.h>
#include <stdlib.h>

/* The bitcode of an IR file, or NULL. The caller frees it. */
static char *assemble(const char *path, size_t *size) {
    /* Through the environment, no character of the path means anything to the shell. */
    setenv("IR", path, 1);
    FILE *assembler = popen("llvm-as -o - <\"$IR\"", "r");
    if (!assembler) return NULL;
    char *bitcode = NULL;
    FILE *memory = open_memstream(&bitcode, size);
    for (int byte; memory && (byte = getc(assembler)) != EOF;) putc(byte, memory);
    if (memory) fclose(memory);
    if (pclose(assembler) == 0) return bitcode;
    free(bitcode);
    return NULL;
}

static bool build(gfxlink_link *link, const char *gpu, char **paths) {
    char mcpu[64];
    snprintf(mcpu, sizeof mcpu, "-plugin-opt=mcpu=%s", gpu);
    const char *options[] = {mcpu, "-plugin-opt=O3", "--no-undefined"};
    if (gfxlink_link_add_options(link, options, 3) != GFXLINK_OK) return false;
    for (; *paths; paths++) {
        size_t size;
        char *bitcode = assemble(*paths, &size);
        const bool added = bitcode && gfxlink_link_add_bytes(link, *paths, bitcode, size) == GFXLINK_OK;
        free(bitcode);
        if (!added) return false;
    }
    return gfxlink_link_finish(link) == GFXLINK_OK;
}

static void print_kernels(const gfxlink_link *link) {
    const gfxlink_kernel *kernel;
    for (size_t i = 0; gfxlink_link_kernel(link, i, &kernel) == GFXLINK_OK; i++)
        printf("%s: %u VGPRs, %u bytes of LDS, %u waves\n", kernel->name, kernel->vgprs, kernel->lds, kernel->occupancy);
}

/* With a GPU, these bytes would go to hipModuleLoadData instead. */
static bool save(const gfxlink_link *link, const char *path) {
    const void *code;
    size_t size;
    if (gfxlink_link_code(link, &code, &size) != GFXLINK_OK) return false;
    FILE *file = fopen(path, "wb");
    const bool written = file && fwrite(code, 1, size, file) == size;
    if (file && fclose(file) == 0 && written) return true;
    perror(path);
    return false;
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fputs("usage: jit GPU OUTPUT FILE.ll...\n", stderr);
        return 2;
    }
    gfxlink_link *link;
    if (gfxlink_link_create(&link) != GFXLINK_OK) return 1;
    const bool done = build(link, argv[1], argv + 3) && save(link, argv[2]);
    const char *log;
    if (gfxlink_link_log(link, &log) == GFXLINK_OK) fputs(log, stderr);
    print_kernels(link);
    gfxlink_link_destroy(link);
    return !done;
}
