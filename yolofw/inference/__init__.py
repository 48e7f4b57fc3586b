"""Running a trained model: prediction, evaluation and export."""
