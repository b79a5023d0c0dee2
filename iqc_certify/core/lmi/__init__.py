"""The shapes that a Lyapunov function can take, and the facts that its proof may use."""
