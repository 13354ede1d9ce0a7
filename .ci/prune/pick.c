/* pick SECTION ISA: asks AMD's comgr for the code object of each bundle in a dumped section, and
   writes those that it picks to standard output. Fails if a bundle has none. */

#include <amd_comgr/amd_comgr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

static uint64_t number(const char *at, size_t width) {
    uint64_t value = 0;
    memcpy(&value, at, width);
    return value;
}

/* Returns the bundle's length. */
static size_t pick(const char *bundle, const char *isa) {
    if (memcmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24)) exit(2);
    size_t length = 0;
    const char *entry = bundle + 32;
    for (uint64_t left = number(bundle + 24, 8); left > 0; left--, entry += 24 + number(entry + 16, 8))
        length = number(entry, 8) + number(entry + 8, 8);

    amd_comgr_data_t data;
    amd_comgr_code_object_info_t found = {isa};
    if (amd_comgr_create_data(AMD_COMGR_DATA_KIND_FATBIN, &data) || amd_comgr_set_data(data, length, bundle) ||
        amd_comgr_lookup_code_object(data, &found, 1) || found.size == 0)
        exit(1);
    fwrite(bundle + found.offset, 1, found.size, stdout);
    amd_comgr_release_data(data);
    return length;
}

static size_t pick_compressed(const char *packed, const char *isa) {
    size_t width = number(packed + 4, 2) == 2 ? 4 : 8, header = 16 + 2 * width;
    size_t length = number(packed + 8, width), size = number(packed + 8 + width, width);
    char *bundle = malloc(size);
    if (ZSTD_decompress(bundle, size, packed + header, length - header) != size) exit(2);
    pick(bundle, isa);
    free(bundle);
    return length;
}

int main(int count, char **words) {
    FILE *file = fopen(words[1], "rb");
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    char *section = malloc(size);
    rewind(file);
    if (size == 0 || fread(section, 1, size, file) != size) return 2;
    for (char *at = section; at < section + size;)
        at += *at == 0 ? 1 : *at == 'C' ? pick_compressed(at, words[2]) : pick(at, words[2]);
}
