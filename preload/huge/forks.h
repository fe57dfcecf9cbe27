/*
 * --hugetlb: keeps a forked child alive. The kernel reserves nothing for a copy of a page of the
 * pool, and kills the child if the pool is empty when it, or its parent, writes to a shared one.
 */
#pragma once

/* Makes each later child copy its private pages of the pool before it or its parent goes on. */
void forks_start(void);
