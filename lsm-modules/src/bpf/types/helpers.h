/* The length of a list, set or map, or the bytes from a pointer to the end of its string or slice. 0 for NULL. */
static unsigned long long (*const lsm_len)(const void *) __attribute__((unused)) = (void *)0x4c530001;

/* Each takes two strings or slices, whole, and gives 0 or 1. */
#define lsm_equals(text, other) __lsm_test(0x4c530002, text, other)
#define lsm_starts_with(text, prefix) __lsm_test(0x4c530003, text, prefix)
#define lsm_ends_with(text, suffix) __lsm_test(0x4c530004, text, suffix)

/*
 * Whether a list or set has an item, a map has a key, or a string or slice has another inside it.
 * `key` is a string, a slice, an integer or a `struct lsm_ip_addr *`.
 */
#define lsm_contains(whole, key) __lsm_find(0x4c530005, whole, key)

/* A pointer to the value of a key in a map, or NULL. A string, slice or collection is its own pointer. */
#define lsm_get(map, key) ((__typeof__((map)->value))__lsm_find(0x4c530006, map, key))

/* An item of a list or set, or a key of a map, as a parameter would be passed. Past the end, it faults. */
#define lsm_at(all, index) ((__typeof__((all)->item))__lsm_pair(0x4c530007, const void *, all, index))

/* The value of the key that `lsm_at` gives, as `lsm_get` would give it. */
#define lsm_value_at(map, index) ((__typeof__((map)->value))__lsm_pair(0x4c530008, const void *, map, index))

/* -1, 0 or 1, for two of `struct lsm_float` or of `LSM_FLOAT(0.5)`. A NaN faults. */
#define lsm_compare_floats(a, b) __lsm_pair(0x4c530009, unsigned long long, (a).bits, (b).bits)
#define LSM_FLOAT(constant) \
	((struct { unsigned long long bits; }){ __builtin_bit_cast(unsigned long long, (double)(constant)) })

/*
 * A literal goes with its length, so that a NUL in it does not end it. An array of bytes might end at
 * its first NUL or at its last byte, so it does not compile.
 */
#define __lsm_text(x) ((void)sizeof(struct { \
	_Static_assert(!__lsm_is_array(x) || _Generic((x), char *: 1, const char *: 1, const volatile char *: 1, default: 0), \
		"give bytes as a literal, or cast a string that ends with a NUL to char *"); }), \
	__lsm_is_array(x) && __builtin_constant_p(x) ? (long)sizeof(x) - 1 : -1)
#define __lsm_is_array(x) (!__builtin_types_compatible_p(__typeof__(x), __typeof__(((void)0, (x)))))
struct lsm_ip_addr;
#define __lsm_key(x) _Generic((x), struct lsm_ip_addr *: -3, const struct lsm_ip_addr *: -3, \
	default: __builtin_classify_type(x) == __builtin_classify_type((void *)0) ? __lsm_text(x) : -2)
#define __lsm_test(number, a, b) \
	((long (*)(const void *, long, const void *, long))number)(a, __lsm_text(a), b, __lsm_text(b))
#define __lsm_find(number, a, b) \
	((long (*)(const void *, long, unsigned long long, long))number)(a, __lsm_text(a), (unsigned long long)(b), __lsm_key(b))
#define __lsm_pair(number, type, a, b) ((long (*)(type, unsigned long long))number)(a, b)
