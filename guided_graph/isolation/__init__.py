"""Work that must not run in the caller's process: generated code, and algebra that may never end."""
