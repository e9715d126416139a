"""Small estimators. They don't use scikit-learn where importing it would take longer than the fit."""
