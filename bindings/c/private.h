/* What the Go files share. As cgo declares each exported function again, the compiler holds them to collage.h. */
#include <stdlib.h>

#include "include/collage.h"

/* Go has no const, so these names stand for the header's types. */
typedef const char const_char;
typedef const char *const const_text;
typedef const collage_key const_key;
typedef const collage_change const_change;
typedef const collage_array const_array;
typedef const collage_master_options const_master_options;
typedef const collage_barrier_options const_barrier_options;

#pragma GCC visibility push(hidden)
void thread_set_message(const char *text, size_t length);
uint64_t thread_interrupt(void);
void thread_set_interrupt(uint64_t id);
char **process_environment(void);
#pragma GCC visibility pop
