// A program whose body the differential tests overwrite with their own instructions.
#include "common.h"

MAP(table, HASH, __u32, char[20], 4);
MAP(array, ARRAY, __u32, char[20], 4);
MAP(scratch, PERCPU_ARRAY, __u32, char[20], 4);
RING(events, 256);
char data[32] = "global data";
volatile const char constants[32] = "%d %s %lx";

MAP(recent, LRU_HASH, __u32, char[20], 2);
MAP(prefixes, LPM_TRIE, __u64, char[20], 4);
MAP(wide, HASH, __u64[2], char[20], 4);
MAP(samples, PERF_EVENT_ARRAY, __u32, __u32, 2);
MAP(tasks, TASK_STORAGE, int, char[20], 0);
struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, 4);
	__type(key, __u32);
	__array(values, typeof(table));
} outer SEC(".maps") = { .values = { &table, &table } };

// Puts the six maps above and `callback` at r10-264 and below, and the rest in r2 to r7.
#define KEEP(n, at) "r0 = %" #n " ll; *(u64 *)(r10 - " #at ") = r0\n"
#define BODY(blank)                                                                                  \
	asm volatile(KEEP(6, 264) KEEP(7, 272) KEEP(8, 280) KEEP(9, 288) KEEP(10, 296) KEEP(11, 304) \
		     KEEP(12, 312)                                                                   \
		     "r2 = %0 ll; r3 = %1 ll; r4 = %2 ll; r5 = %3 ll; r6 = %4 ll; r7 = %5 ll\n"      \
		     ".rept 640\n r0 = " #blank "\n .endr\n"                                         \
		     "exit"                                                                          \
		     :                                                                               \
		     : "i"(&table), "i"(&array), "i"(&scratch), "i"(&events), "i"(data),             \
		       "i"(constants), "i"(&recent), "i"(&prefixes), "i"(&wide), "i"(&samples),      \
		       "i"(&tasks), "i"(&outer), "i"(callback))

// r8 and r9 are its first and third arguments, and r1 its second.
static __attribute__((naked)) int callback(void)
{
	asm volatile("r8 = r1; r1 = r2; r9 = r3");
	BODY(0x0c0ffee1);
}

// r1 is the context.
SEC("lsm/mmap_file") __attribute__((naked)) int canvas(void)
{
	BODY(0x0c0ffee0);
}
