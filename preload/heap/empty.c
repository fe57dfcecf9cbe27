/*
 * A 32-bit program is not followed. It gets this empty library, since its loader would complain on
 * the program's stderr if it found none.
 */
typedef int Nothing;
