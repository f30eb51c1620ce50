"""`learn`, told nothing: against the hand-told `fit`, and on tasks made by others."""
