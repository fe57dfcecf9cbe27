/* --text: replaces the code of the program, and of its large libraries, by copies in huge pages. */
#pragma once

/*
 * Moves the code to huge pages. Returns NULL on success, or else a static string that says why code
 * stays in small pages.
 */
const char *text_move(void);
