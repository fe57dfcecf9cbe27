/* Turns linked C++ and Rust names back into the form in which their programmers wrote them. */
#pragma once

/*
 * Returns a new string with the readable form of a linked name, or with the name itself if it
 * cannot be demangled.
 */
char *pg_demangle(const char *name);
