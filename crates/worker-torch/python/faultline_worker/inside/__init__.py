"""What runs inside a program that `diagnose` follows. It copies calls out, and judges nothing."""
