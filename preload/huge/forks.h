/*
 * --hugetlb: keeps a forked child alive. The kernel reserves nothing for a copy of a page of the
 * pool, and kills the child if the pool is empty when it, or its parent, writes to a shared one.
 */
#pragma once

/* From now on, each child copies the pool's private pages for itself before either goes on. */
void forks_start(void);
