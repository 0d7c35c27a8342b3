"""Image sets, their images, pictures and features; synsets, their choices and snapshots."""
