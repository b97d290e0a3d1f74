"""The reference for programs that faultline's own does not know. It has a process of its own, after the work's."""
