"""How states are shown: as pictures, or through the paper's MLP mixing."""
