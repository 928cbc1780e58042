"""Files: the store that outlives Pods, and safe ways in and out of folders."""
