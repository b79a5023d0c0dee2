"""Lower bounds: members of the classes on which a method is slow."""
