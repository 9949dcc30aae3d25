"""YOLOv8n, YOLO11n and the two published landslide detectors built on them."""
