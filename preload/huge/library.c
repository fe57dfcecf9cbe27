#include "library.h"

Next next;
Library library;
