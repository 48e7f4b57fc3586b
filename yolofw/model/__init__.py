"""The five kinds of part, the contracts between them, and the detector that they make."""
