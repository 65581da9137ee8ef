"""One offline HTML page. `page` gathers its content, `figures` its plots."""
