"""What is assumed of a function or an operator, as inequalities between its points."""
