"""The control benchmark: environments x agents x seeds, stored run by run, and its report."""
