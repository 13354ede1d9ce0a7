"""Random HIP programs of several files, which mix what linking can get wrong.

A program is a list of definitions. Each draws its body from a seed of its own, so an edit changes
one and leaves the text of the others alone. A function calls only earlier ones, and each thread has
its own slot in every variable that is written, so a program has one right result.
"""

from dataclasses import dataclass, field
from random import Random

FILES = 3
MOST_THREADS = 128
BOUNDS = [32, 64, 128, 256, 1024]
LINKAGES = ["extern", "extern", "inline", "weak", "overridden", "alias"]

PRELUDE = f"""#pragma once
using u32 = unsigned;
#define D __attribute__((device))
#define T __builtin_amdgcn_workitem_id_x()
constexpr u32 MOST = {MOST_THREADS};
using Callback = u32 (*)(u32, u32);
D inline void *operator new(unsigned long, void *place) {{ return place; }}
D inline void barrier() {{
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}}
D inline u32 exchange(u32 *tile, u32 x, u32 n) {{
  tile[T] = x;
  barrier();
  x = tile[n - 1 - T];
  barrier();
  return x;
}}
template <u32 N> D u32 counted(u32 x) {{ static u32 calls[MOST]; return x + (calls[T] += N); }}
template <u32 N> D u32 tiled(u32 x, u32 n) {{
  static __attribute__((shared)) u32 tile[MOST + N];
  return exchange(tile + N, x, n);
}}
struct Shape {{ D virtual u32 size(u32 x) const {{ return x + 5; }} }};
struct Square : Shape {{ D u32 size(u32 x) const override; }};
D u32 apply(Callback callback, u32 x, u32 n), choose(Callback callback), swap(Callback callback);
extern D u32 started, written[MOST], seldom_written, weak_value, *pointer;
extern D const u32 constants[4];
extern D const void *saved[MOST];
extern D const char *cursor[MOST];
D const char *text();
extern "C" D u32 named[MOST], renamed[MOST];
extern D Callback table[2];
extern D Shape *shapes[MOST], storage[MOST];
extern __attribute__((shared)) u32 common_tile[MOST];
D u32 from_series(u32 x), add_to_series(u32 x);
extern "C" D const u32 __start_entries[], __stop_entries[];
"""

# Each goes into one file.
SINGLES = [
    "D u32 started;",
    "D u32 written[MOST], *pointer = written;",
    "D u32 seldom_written = 77;",
    "D const u32 constants[4] = {3, 1, 4, 15};",
    "static D u32 terms[MOST] = {2, 7, 1, 8};"
    " static D struct { u32 *terms, order; } series[2] = {{terms, 3}, {terms, 1}};"
    " D u32 from_series(u32 x) { return terms[T] + series[x & 1].order; }"
    " D u32 add_to_series(u32 x) { return series[x & 1].terms[T] += x; }",
    "D const void *saved[MOST];",
    'D const char *cursor[MOST]; D const char *text() { return "a few words"; }',
    'extern "C" { D u32 named[MOST]; extern D u32 renamed[MOST] __attribute__((alias("named"))); }',
    "D Callback table[2] = {f0, f1};",
    "D u32 Square::size(u32 x) const { return x * x + 1; }",
    "D Shape *shapes[MOST], storage[MOST];",
    "__attribute__((shared)) u32 common_tile[MOST];",
    "D u32 apply(Callback callback, u32 x, u32 n) { return callback(x + 1, n); }",
    "D __attribute__((noinline)) u32 choose(Callback callback) { return callback == f1 ? 3 : 8; }",
    "D __attribute__((noinline)) u32 swap(Callback callback) {"
    " u32 same = saved[T] == (const void *)callback; saved[T] = (const void *)callback;"
    " return same; }",
]

# Each file has its own of these, under the same names.
STATICS = """static D u32 own[MOST];
static __attribute__((shared)) u32 own_tile[MOST];
static D __attribute__((noinline)) u32 local(u32 x, u32) {{ return x ^ (own[T] += {mark}); }}
static D __attribute__((used, section("entries"))) const u32 entry = {mark};
D __attribute__((weak)) u32 weak_value = {mark};
"""
CONSTRUCTOR = "static D __attribute__((constructor)) void start() {{ started += {mark}; }}\n"

# In these, $k is a number, $f an earlier function, and $leaf one that calls nothing.
PLAIN = [
    "x = x * 33 + $k;",
    "x += constants[x & 3];",
    "x ^= seldom_written + weak_value + started;",
    "x += written[T] += $k;",
    "x += pointer[T]++;",
    "x += from_series(x);",
    "x += add_to_series(x);",
    "x = counted<$k % 2 + 1>(x);",
    "x += exchange(common_tile, x, n);",
    "x += tiled<$k % 3>(x, n);",
    "{ volatile u32 frame[$k % 9 + 2]; frame[x & 1] = x; x += frame[x & 1]; }",
    'asm volatile("v_mov_b32 v$k, 0" ::: "v$k");',
    "for (auto at = __start_entries; at != __stop_entries; at++) x = x * 3 + *at;",
    "if (cursor[T]) x += cursor[T] - text(); cursor[T] = text() + $k % 9;",
    "named[T] = x; renamed[T] += $k; x ^= named[T] * 3;",
    "x += saved[T] == constants; saved[T] = constants;",
    "if (T == 0) seldom_written = $k; barrier(); x += seldom_written; barrier();",
]
OF_THE_FILE = ["x = local(x, n);", "x += own[T]++;", "x += exchange(own_tile, x, n);"]
CALLS = [
    *["x = $f(x, n);"] * 6,
    "x = apply($leaf, x, n);",
    "x += choose(x & 1 ? f0 : $leaf);",
    "x += choose(x & 1 ? f0 : (Callback)saved[T]);",
    "x += swap(x & 1 ? f0 : $leaf);",
    "x = table[$k & 1](x, n);",
    "x += table[0] == $leaf;",
    "x += saved[T] == (const void *)$leaf; saved[T] = (const void *)$leaf;",
    "x += saved[T] == (const void *)f0; saved[T] = (const void *)f0;",
    "if (!shapes[T]) shapes[T] = new (storage + T) Square; x = shapes[T]->size(x);",
    "shapes[T] = new (storage + T) Shape;",
]
LEAVES = 2


@dataclass
class Definition:
    name: str
    file: int
    seed: int
    linkage: str = "extern"
    bound: int = 0


@dataclass
class Program:
    random: Random
    functions: list[Definition] = field(default_factory=list)
    kernels: list[Definition] = field(default_factory=list)
    homes: list[int] = field(default_factory=list)
    constructors: list[bool] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.homes = [self.random.randrange(FILES) for _ in SINGLES]
        self.constructors = [self.random.random() < 0.3 for _ in range(FILES)]
        for number in range(self.random.randint(4, 6)):
            self.functions.append(self.draw(f"f{number}"))
        for number in range(self.random.randint(2, 4)):
            self.kernels.append(self.draw(f"k{number}"))

    def draw(self, name: str) -> Definition:
        file, seed = self.random.randrange(FILES), self.random.getrandbits(32)
        return Definition(
            name, file, seed, self.random.choice(LINKAGES), self.random.choice(BOUNDS)
        )

    def edit(self) -> str:
        """Makes one change, and says which."""
        new = self.draw(f"k{self.random.getrandbits(16)}")
        old = self.random.choice(self.functions + self.kernels)
        what = self.random.choice(["seed", "seed", "file", "linkage", "bound", "add", "remove"])
        if what == "add":
            self.kernels.insert(0, new)
            return f"add {new.name}"
        if what == "remove" and len(self.kernels) > 1:
            return f"remove {self.kernels.pop(self.random.randrange(len(self.kernels))).name}"
        what = "seed" if what == "remove" or getattr(old, what) == getattr(new, what) else what
        setattr(old, what, getattr(new, what))
        return f"change the {what} of {old.name}"

    def body(self, seed: int, callees: int, is_inline: bool) -> str:
        random = Random(seed)
        choices = PLAIN + ([] if is_inline else OF_THE_FILE) + (CALLS if callees >= LEAVES else [])
        text = ""
        for statement in random.choices(choices, k=random.randint(1, 4)):
            statement = statement.replace("$k", str(random.randint(2, 60)))
            statement = statement.replace("$leaf", f"f{random.randrange(LEAVES)}")
            text += f"  {statement.replace('$f', f'f{random.randrange(callees or 1)}')}\n"
        return text

    def files(self) -> dict[str, str]:
        """The header, and the sources in the order of the link."""
        header = PRELUDE + "".join(
            f'extern "C" D {"inline " * (it.linkage == "inline")}u32 {it.name}(u32, u32);\n'
            for it in self.functions
        )
        sources = ['#include "all.h"\n' + STATICS.format(mark=11 + file) for file in range(FILES)]
        for file, text in zip(self.homes, SINGLES, strict=True):
            sources[file] += text + "\n"
        for file in range(FILES):
            sources[file] += CONSTRUCTOR.format(mark=1 << file) * self.constructors[file]

        for number, it in enumerate(self.functions):
            if it.linkage == "inline":
                header += self.function(number, "inline", it.name, it.seed)
            elif it.linkage == "alias":
                # The alias must keep the weak body, although another file overrides its target.
                target = f"{it.name}_target"
                sources[it.file] += self.function(number, "__attribute__((weak))", target, it.seed)
                alias = f'u32 {it.name}(u32, u32) __attribute__((alias("{target}")));'
                sources[it.file] += f'extern "C" D {alias}\n'
                sources[it.file - 1] += self.function(number, "", target, it.seed + 2)
            else:
                weak = "__attribute__((weak))"
                sources[it.file] += self.function(
                    number, weak * (it.linkage == "weak"), it.name, it.seed
                )
                if it.linkage != "extern":
                    sources[it.file - 1] += self.function(number, weak, it.name, it.seed + 2)

        for it in self.kernels:
            attributes = f"__attribute__((global, amdgpu_flat_work_group_size(1, {it.bound})))"
            body = "".join(self.body(it.seed + part, len(self.functions), False) for part in (0, 1))
            sources[it.file] += (
                f'extern "C" {attributes} void {it.name}(u32 *out, u32 n) {{\n'
                f"  u32 x = T;\n{body}  out[T] = x;\n}}\n"
            )
        return {"all.h": header} | {f"file{at}.hip": text for at, text in enumerate(sources)}

    def function(self, number: int, words: str, name: str, seed: int) -> str:
        stays = "__attribute__((noinline))" * (seed % 2)
        body = self.body(seed, number, words == "inline")
        return f'extern "C" D {words} {stays} u32 {name}(u32 x, u32 n) {{\n{body}  return x;\n}}\n'
