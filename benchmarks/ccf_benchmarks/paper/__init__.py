"""The paper's experiments (section 4), repeated."""
