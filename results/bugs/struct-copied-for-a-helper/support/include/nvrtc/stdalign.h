/* alignas and alignof are keywords of C++. */
