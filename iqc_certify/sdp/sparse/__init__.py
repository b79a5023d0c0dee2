"""Large sparse semidefinite programs with exact data, and rational points that satisfy them."""
