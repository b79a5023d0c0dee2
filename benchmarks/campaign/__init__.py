"""Problems as users write them, sent through each interface and then run from their own text.

`generator` draws a `problem` from the `methods`. `interfaces` asks the package about it, and is the
only module that imports the package. `interpreter` runs the equations on `members` of the classes,
for their exact `moments` on quadratics and for long `runs` elsewhere. `trial` compares.
`bounds` does the same for bounds after N steps.
"""
