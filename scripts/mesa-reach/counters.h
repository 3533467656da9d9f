/* Goes into a copy of nir_search.c, just before nir_algebraic_instr(). passes.h defines REACH_PASSES.
 *
 * These counters and gcov's share one section, which each process maps onto a file of its own.
 * So a worker that crashes or is killed loses nothing.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "passes.h"

#define PASS(name, transforms, conditions) \
   extern const nir_algebraic_table name##_table;
REACH_PASSES
#undef PASS

static struct {
#define PASS(name, transforms, conditions) \
   uint64_t name##_fired[transforms], name##_held[conditions];
   REACH_PASSES
#undef PASS
   uint64_t opcodes[nir_num_opcodes];
} reach_counters;

static const struct reach_pass {
   const char *name;
   const nir_algebraic_table *table;
   unsigned transforms, conditions;
   uint64_t *fired, *held;
} reach_passes[] = {
#define PASS(name, transforms, conditions) \
   { #name, &name##_table, transforms, conditions, reach_counters.name##_fired, reach_counters.name##_held },
   REACH_PASSES
#undef PASS
};

#define reach_foreach_pass(pass) \
   for (const struct reach_pass *pass = reach_passes; pass < reach_passes + ARRAY_SIZE(reach_passes); pass++)

extern char reach_start[], reach_end[];
void __gcov_dump(void);
void __wrap___gcov_exit(void);

/* Only the report writes .gcda files. */
void
__wrap___gcov_exit(void)
{
}

static void
reach_fail(const char *path)
{
   fprintf(stderr, "mesa-reach: %s: %m\n", path);
   _exit(2);
}

static void
reach_map(const char *folder)
{
   char path[PATH_MAX];
   size_t size = reach_end - reach_start;
   snprintf(path, sizeof(path), "%s/" REACH_BUILD "-XXXXXX.counts", folder);
   int file = mkstemps(path, strlen(".counts"));
   if (file < 0 || ftruncate(file, size) ||
       mmap(reach_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
      reach_fail(folder);
   close(file);
}

/* Takes the summed counters, and gives them back as .gcda files and as text. */
static void
reach_dump(const char *path)
{
   FILE *file = fopen(path, "rb");
   if (!file || fread(reach_start, reach_end - reach_start, 1, file) != 1)
      reach_fail(path);
   __gcov_dump();

   reach_foreach_pass(pass) {
      for (unsigned i = 0; i < pass->transforms; i++) {
         const struct transform *rule = &pass->table->transforms[i];
         if (pass->fired[i])
            printf("fired %s %u %u %u %" PRIu64 "\n", pass->name, rule->search, rule->replace,
                   rule->condition_offset, pass->fired[i]);
      }
      for (unsigned i = 0; i < pass->conditions; i++) {
         if (pass->held[i])
            printf("held %s %u\n", pass->name, i);
      }
   }
   for (unsigned i = 0; i < nir_num_opcodes; i++) {
      if (reach_counters.opcodes[i])
         printf("saw %s\n", nir_op_infos[i].name);
   }
   _exit(fflush(stdout) != 0);
}

__attribute__((constructor)) static void
reach_load(void)
{
   const char *sum = getenv("MESA_REACH_DUMP"), *folder = getenv("MESA_REACH");
   if (sum)
      reach_dump(sum);
   else if (folder)
      reach_map(folder);
}

static bool
reach_fired(const nir_algebraic_table *table, const struct transform *rule)
{
   reach_foreach_pass(pass) {
      if (pass->table == table)
         pass->fired[rule - table->transforms]++;
   }
   return true;
}

bool reach_algebraic_impl(nir_function_impl *impl, const bool *conditions, const nir_algebraic_table *table);

bool
nir_algebraic_impl(nir_function_impl *impl, const bool *conditions, const nir_algebraic_table *table)
{
   reach_foreach_pass(pass) {
      for (unsigned i = 0; pass->table == table && i < pass->conditions; i++)
         pass->held[i] += conditions[i];
   }
   nir_foreach_block(block, impl) {
      nir_foreach_instr(instr, block) {
         if (instr->type == nir_instr_type_alu)
            reach_counters.opcodes[nir_instr_as_alu(instr)->op]++;
      }
   }
   return reach_algebraic_impl(impl, conditions, table);
}

#define nir_algebraic_impl     reach_algebraic_impl
#define nir_replace_instr(...) (nir_replace_instr(__VA_ARGS__) && reach_fired(table, xform))
