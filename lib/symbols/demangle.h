/* C++ and Rust names, as their programmers wrote them. */
#pragma once

/* A new string: the readable form of a linked name, or the name itself. */
char *pg_demangle(const char *name);
