"""Instructions that touch registers, memory or other threads, decoded into what a group of threads runs."""
