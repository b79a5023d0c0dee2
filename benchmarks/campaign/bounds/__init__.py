"""The campaign for bounds after N steps.

`generator` draws a `question` about one of the `methods`. `interfaces` asks the package, and is the
only module here that imports it. `interpreter` takes the steps of the user's own text. `runs` does
that on `members` of the classes, in search of a bad run, and on the package's example; and
`growing` on a table that is said to grow. `trial` compares.
"""
