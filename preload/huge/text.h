/* --text: replaces the code of the program, and of its large libraries, by copies in huge pages. */
#pragma once

/* Returns NULL, or why no code was moved. */
const char *text_move(void);
