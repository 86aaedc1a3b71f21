"""What leaves a study: tables, figures, volumes, a movie and the HTML report."""
