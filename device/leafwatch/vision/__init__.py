"""Arrays in, arrays out: photos, segmentation, features and recipes."""
