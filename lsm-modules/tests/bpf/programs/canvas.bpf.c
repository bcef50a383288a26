// A program whose body the differential tests overwrite with their own instructions.
#include "common.h"

MAP(table, HASH, __u32, char[20], 4);
MAP(array, ARRAY, __u32, char[20], 4);
MAP(scratch, PERCPU_ARRAY, __u32, char[20], 4);
RING(events, 256);
char data[32] = "global data";
volatile const char constants[32] = "%d %s %lx";

// r1 is the context. r2 to r7 hold the addresses above.
SEC("lsm/mmap_file") __attribute__((naked)) int canvas(void)
{
	asm volatile("r2 = %0 ll; r3 = %1 ll; r4 = %2 ll; r5 = %3 ll; r6 = %4 ll; r7 = %5 ll\n"
		     ".rept 512\n r0 = 0x0c0ffee0\n .endr\n"
		     "exit"
		     :
		     : "i"(&table), "i"(&array), "i"(&scratch), "i"(&events), "i"(data), "i"(constants));
}
