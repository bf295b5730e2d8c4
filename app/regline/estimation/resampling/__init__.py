"""The sampling distribution, by drawing samples."""
