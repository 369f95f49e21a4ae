// The link on the console carries the code after "#".
if (location.hash) {
  document.getElementById("code").value = location.hash.slice(1);
  document.getElementById("password").focus();
  history.replaceState(null, "", location.pathname + location.search);
}
