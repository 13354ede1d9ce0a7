/* Prints the seconds that each link of two objects in memory takes: link CALLS A.o B.o */

#include <gfxlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    static char objects[2][1 << 20];
    size_t sizes[2];
    for (int i = 0; i < 2; i++) {
        FILE *file = argc == 4 ? fopen(argv[2 + i], "rb") : NULL;
        if (!file) return 1;
        sizes[i] = fread(objects[i], 1, sizeof objects[i], file);
    }
    for (int calls = atoi(argv[1]); calls > 0; calls--) {
        const double start = now();
        gfxlink_link *link;
        const void *code;
        size_t size;
        if (gfxlink_link_create(&link) || gfxlink_link_add_bytes(link, "0.o", objects[0], sizes[0]) ||
            gfxlink_link_add_bytes(link, "1.o", objects[1], sizes[1]) || gfxlink_link_finish(link) ||
            gfxlink_link_code(link, &code, &size))
            return 1;
        gfxlink_link_destroy(link);
        printf("%.9f\n", now() - start);
    }
}
