"""Solvers, conditioning and the bisection driver. Nothing here is trusted."""
