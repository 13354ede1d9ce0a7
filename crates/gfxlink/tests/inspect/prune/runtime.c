/* Stands in for HIP's runtime: prints a line for each entry that a record leads to. */

#define _GNU_SOURCE
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t word(const unsigned char *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static void print(const char *id, int id_size, const unsigned char *bytes, uint64_t size) {
    uint64_t hash = 0;
    for (uint64_t at = 0; at < size; at++) hash = hash * 131 + bytes[at];
    printf("%.*s %lu %016lx\n", id_size, id, size, hash);
}

/* An unwinder finds its tables so. */
static int is_in_object(struct dl_phdr_info *object, size_t size, void *address) {
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum; it++)
        if (it->p_type == PT_LOAD && (uintptr_t)address - object->dlpi_addr - it->p_vaddr < it->p_memsz)
            return 1;
    return 0;
}

void **__hipRegisterFatBinary(const unsigned char *record) {
    static void *handle;
    const unsigned char *bundle = (const unsigned char *)word(record + 8);
    if (!dl_iterate_phdr(is_in_object, (void *)bundle)) abort();
    if (!memcmp(bundle, "CCOB", 4)) {
        print("CCOB", 4, bundle, (uint32_t)word(bundle + 8));
        return &handle;
    }
    /* HIP takes the table from a copy of the first page. */
    unsigned char page[4096];
    memcpy(page, bundle, sizeof page);
    if (memcmp(page, "__CLANG_OFFLOAD_BUNDLE__", 24)) abort();
    const unsigned char *entry = page + 32;
    for (uint64_t left = word(page + 24); left > 0; left--, entry += 24 + word(entry + 16))
        print((const char *)entry + 24, word(entry + 16), bundle + word(entry), word(entry + 8));
    return &handle;
}
