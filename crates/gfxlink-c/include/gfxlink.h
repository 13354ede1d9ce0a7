/* libgfxlink: links code for AMD GPUs in memory.
 *
 * Create a link, add inputs and options, finish it, and read the results. Different links may be
 * used on different threads at once; one link must be used by one thread at a time.
 *
 * A null argument gives GFXLINK_NULL_ARGUMENT. No function unwinds or installs a signal handler.
 * What a link hands out belongs to it, and lasts until gfxlink_link_destroy unless noted.
 */

#ifndef GFXLINK_H
#define GFXLINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gfxlink_link gfxlink_link;

/* Later releases may add values. */
typedef enum gfxlink_status {
    GFXLINK_OK = 0,
    /* The link gives no code object. The log says why. */
    GFXLINK_REFUSED = 1,
    /* An option is unknown or has a wrong value, or there is no input. The log says which. */
    GFXLINK_BAD_OPTION = 2,
    GFXLINK_NULL_ARGUMENT = 3,
    /* Adding to a link that is finished, or asking for a result that it does not have. */
    GFXLINK_WRONG_STATE = 4,
    GFXLINK_OUT_OF_RANGE = 5,
    /* A bug in gfxlink. The log describes it; other links are unharmed. */
    GFXLINK_INTERNAL_ERROR = 6
} gfxlink_status;

/* A kernel, with all that it can call. Later releases may add fields at the end. */
typedef struct gfxlink_kernel {
    const char *name;            /* its symbol, mangled */
    const char *file;            /* the input that defines it */
    uint32_t vgprs;              /* vector registers, AGPRs included */
    uint32_t agprs;
    uint32_t sgprs;
    uint32_t lds;                /* bytes for each workgroup */
    uint32_t scratch;            /* bytes for each lane */
    uint32_t barriers;           /* named barriers */
    uint32_t wave_size;
    uint32_t max_workgroup_size;
    uint32_t vgpr_budget;        /* the most VGPRs that such a workgroup allows */
    uint32_t occupancy;          /* waves on each SIMD */
    bool dynamic_lds;            /* it uses LDS that the launch adds */
    bool dynamic_stack;          /* its stack can outgrow `scratch` */
    bool finished;               /* its compiler settled these figures, not the link */
} gfxlink_kernel;

/* The release, such as "0.1.0". */
const char *gfxlink_version(void);

/* A few words for any status. Never null. */
const char *gfxlink_status_string(gfxlink_status status);

gfxlink_status gfxlink_link_create(gfxlink_link **link);

/* Frees the link and its results. Like free, it ignores null. */
void gfxlink_link_destroy(gfxlink_link *link);

/* Adds a copy of an object, an archive or bitcode. Messages call it `name`. */
gfxlink_status gfxlink_link_add_bytes(gfxlink_link *link, const char *name, const void *data, size_t size);

/* Adds such a file. It is read by gfxlink_link_finish. */
gfxlink_status gfxlink_link_add_file(gfxlink_link *link, const char *path);

/* Adds words of ld's command line, as `gfxlink link --help` lists them. A flag and its value go in
 * one call. Order counts as on a command line, inputs included. After an error the link is as it
 * was before the call, apart from its log. */
gfxlink_status gfxlink_link_add_options(gfxlink_link *link, const char *const *words, size_t count);

/* The same for one word, such as "--dynamic-stack=4096". */
gfxlink_status gfxlink_link_add_option(gfxlink_link *link, const char *word);

/* Links, once. Bitcode is compiled by other processes, which end before this returns. */
gfxlink_status gfxlink_link_finish(gfxlink_link *link);

/* The code object of a link that succeeded, ready for hipModuleLoadData. If the option -o sent it
 * to a file, the size is 0. */
gfxlink_status gfxlink_link_code(const gfxlink_link *link, const void **data, size_t *size);

/* The kernels of a finished link. One that was refused has them too, if it got that far. */
gfxlink_status gfxlink_link_kernel_count(const gfxlink_link *link, size_t *count);
gfxlink_status gfxlink_link_kernel(const gfxlink_link *link, size_t index, const gfxlink_kernel **kernel);

/* The errors, warnings and notes so far, as the program prints them: UTF-8, and "" if there are
 * none. The text lasts until the next call that adds to the link or finishes it. */
gfxlink_status gfxlink_link_log(const gfxlink_link *link, const char **log);

#ifdef __cplusplus
}
#endif

#endif
