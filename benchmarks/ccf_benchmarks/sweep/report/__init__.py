"""From a folder of results to tables, sentences and a page. Nothing here is typed in by hand."""
