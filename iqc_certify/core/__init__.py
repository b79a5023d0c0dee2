"""All that must be trusted: the problem, its facts, the kernel, witnesses and certificates."""
