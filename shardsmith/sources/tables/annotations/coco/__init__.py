"""Reads COCO files: boxes, polygons, run lengths, keypoints and captions."""
