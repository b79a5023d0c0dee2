"""Proofs that a user proposes: checked on numbers, or proved on a domain of parameters."""
