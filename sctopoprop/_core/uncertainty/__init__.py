"""Out-of-fold scores, and the calibration and label checks that are derived from them."""
