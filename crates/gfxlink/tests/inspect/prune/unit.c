/* The host side of one HIP source file. NAME names it, and FILE holds its bundle. */

#define STRING_(text) #text
#define STRING(text) STRING_(text)
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define BUNDLE JOIN(__hip_fatbin_, NAME)

__asm__(".pushsection .hip_fatbin, \"a\"\n"
        ".balign 4096\n"
#ifdef EXPORTED
        ".globl " STRING(BUNDLE) "\n"
#endif
        ".type " STRING(BUNDLE) ", %object\n"
        STRING(BUNDLE) ": .incbin \"" STRING(FILE) "\"\n"
        ".size " STRING(BUNDLE) ", . - " STRING(BUNDLE) "\n"
        ".popsection");
extern const char BUNDLE[];

struct record {
    unsigned magic, version;
    const char *bundle, *spare;
};
__attribute__((section(".hipFatBinSegment"), aligned(8)))
static struct record record = {0x48495046, 1, BUNDLE, 0};

void **__hipRegisterFatBinary(const void *);
const char *JOIN(name_, NAME)(void) { return STRING(NAME); }

__attribute__((constructor)) static void start(void) {
    __hipRegisterFatBinary(&record);
}

#ifdef POINTER
const char *pointer = BUNDLE + POINTER;
#endif
#ifdef INSTRUCTION
const char *address(void) { return BUNDLE; }
#endif
