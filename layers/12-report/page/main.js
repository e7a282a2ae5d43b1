// Fills the page. The canvases come last, when the scroll bar has settled their width.

showHeader();
showTiles();
showBaseline();
showPhases();
showAdvice();
showSitesAndTypes();
showThrows();
showProcesses();
showDetails(data.total);
showFlameGraph();
showTimeline();
