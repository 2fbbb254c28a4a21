/* What belongs to the calling thread. Go runs an exported function on that thread, but can't name it. */
#include <string.h>

#include "private.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#else
extern char **environ;
#endif

static __thread char message[1024];
static __thread uint64_t interrupt;

const char *collage_message(void) { return message; }

void thread_set_message(const char *text, size_t length) {
	if (length >= sizeof message) {
		length = sizeof message - 1;
		while (length > 0 && (text[length] & 0xC0) == 0x80) /* no half of a character */
			length--;
	}
	memcpy(message, text, length);
	message[length] = 0;
}

uint64_t thread_interrupt(void) { return interrupt; }
void thread_set_interrupt(uint64_t id) { interrupt = id; }
char **process_environment(void) { return environ; }
