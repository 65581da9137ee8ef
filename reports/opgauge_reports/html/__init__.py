"""One offline page. `data` says what it shows, and `scripts` draw the screen that its URL names."""
