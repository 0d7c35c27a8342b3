"""What all pages and routes share: paging, downloads, errors and template tags. And jobs."""
