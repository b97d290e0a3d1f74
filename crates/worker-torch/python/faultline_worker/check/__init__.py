"""The reference for programs that are not portable. It has a process of its own, after the work's."""
