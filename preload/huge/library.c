#include "preload/huge/library.h"

Next next;
Library library;
